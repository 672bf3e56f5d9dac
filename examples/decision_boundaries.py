"""Draw each classifier's decision boundary on two interleaved half moons, in decision_boundaries.png."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer

from whyfit import learners
from whyfit.report import plot_tree


def in_bins(model):
    """The naive Bayes models for counts and flags need those, and not numbers."""
    return make_pipeline(KBinsDiscretizer(8, strategy="uniform"), model)


MODELS = [
    learners.LogisticRegression(),
    learners.LinearSVC(),
    learners.LinearDiscriminantAnalysis(),
    learners.GaussianNB(),
    in_bins(learners.MultinomialNB()),
    in_bins(learners.BernoulliNB()),
    learners.KNeighborsClassifier(9),
    learners.SVC(),
    learners.MLPClassifier(learning_rate_init=0.02, max_iter=500),
    learners.RandomForestClassifier(),
    learners.ExtraTreesClassifier(),
    learners.AdaBoostClassifier(),
    learners.BoostingClassifier(),
    tree := learners.DecisionTreeClassifier(max_leaf_nodes=4),
]

X, X_test, y, y_test = train_test_split(*make_moons(800, noise=0.25, random_state=0), test_size=0.5, random_state=0)
grid = np.meshgrid(*np.linspace(X.min(axis=0) - 0.3, X.max(axis=0) + 0.3, 250).T)
figure = plt.figure(figsize=(13, 11), layout="constrained")
for position, model in enumerate(MODELS, 1):
    model.fit(X, y)
    predicted = model.predict(np.stack(grid, axis=-1).reshape(-1, 2)).reshape(grid[0].shape)
    name = type(model[-1] if hasattr(model, "steps") else model).__name__
    axes = figure.add_subplot(4, 4, position, title=f"{name}: {model.score(X_test, y_test):.0%}", xticks=[], yticks=[])
    axes.contourf(*grid, predicted, [-0.5, 0.5, 1.5], colors=["#dce8f6", "#fbe6d3"])
    axes.scatter(*X.T, c=np.where(y, "#d9772b", "#2563a8"), s=5)
plot_tree(tree, feature_names=["across", "up"], class_names=["blue", "orange"], ax=figure.add_subplot(4, 4, (15, 16)))
figure.suptitle("Training rows, decision boundaries and test accuracy")
figure.savefig("decision_boundaries.png", dpi=100)
print("Wrote decision_boundaries.png")
