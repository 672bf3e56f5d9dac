"""What was found, and which pairs a user should read to judge the threshold."""

import numpy as np

from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.data.documents import Documents
from whyfit.report.diagnosis import Advice, Diagnosis, Finding, next_lines
from whyfit.report.sections import Bar, BarPlot, Section, Table
from whyfit.text.duplicates.grouping import Groups
from whyfit.text.duplicates.sketches import band_size, chance_missed

_SHOWN = 10
_EXCERPT = 160  # characters
_MANY = 0.01  # of the documents
_SIZES = {"2": 2, "3 to 5": 3, "6 to 20": 6, "21 to 100": 21, "over 100": 101}


def diagnose(documents: Documents, found: Groups, threshold: float, shingle: int, notes: Notes) -> Diagnosis:
    n_documents, sizes = len(found.leaders), np.bincount(found.leaders)
    repeats = np.flatnonzero(found.leaders != np.arange(n_documents))
    n_exact, n_groups = int(np.sum(found.similarities[repeats] == 1)), int(np.sum(sizes > 1))
    share = Estimate(*[len(repeats) / n_documents] * 3)  # a count, not a sample
    largest = np.argsort(-sizes, kind="stable")[: min(n_groups, _SHOWN)].tolist()
    weakest = repeats[np.argsort(found.similarities[repeats], kind="stable")[: min(len(repeats) - n_exact, _SHOWN)]]
    rule = f"A Jaccard similarity of {threshold:g} or more, over runs of {counted(shingle, 'word')}."
    outcome = f"{counted(len(repeats), 'repeat')} ({share.value:.1%}) in {counted(n_groups, 'group')}: "
    outcome += f"{n_exact:,} with the same runs, {len(repeats) - n_exact:,} with nearly the same."
    outcome = outcome if len(repeats) else "No document repeats another."
    findings, advice = _findings(found), _advice(share.value, len(weakest), threshold)
    summary = [
        ("Rule", rule),
        ("Found", outcome),
        ("Kept", f"{counted(n_documents - len(repeats), 'document')}."),
        *(("Largest" * (n == largest[0]), f"{sizes[n]:,} like {documents.place(n)}.") for n in largest[:3]),
        *(("Mind", finding.message) for finding in findings),
        *next_lines(advice),
    ]
    missed = chance_missed(threshold, band_size(threshold))
    method = (
        f"{rule} Case and punctuation do not count. MinHash proposes pairs and each is then compared in full, so no "
        f"group has a false member. A pair just at the threshold is missed with a chance of {missed:.2%}."
    )
    sections = [Section("Method", (method, *(finding.message for finding in findings), *notes.messages))]
    if len(repeats):
        sections[:0] = _sections(documents, found, largest, weakest.tolist(), threshold)
    return Diagnosis(
        subject=f"{counted(n_documents, documents.kind)} of {documents.name.replace('The list', 'the list')}"
        + (f", column {documents.column!r}." if documents.column else "."),
        metric="repeated",
        score=share,
        metrics={"repeated": share},
        baselines={},
        verdict="suspect" if share.value >= _MANY else "good",
        findings=findings,
        advice=advice,
        rows={"documents": n_documents, "kept": n_documents - len(repeats)},
        notes=tuple(notes.messages),
        summary=tuple(summary),
        sections=tuple(sections),
        details={"threshold": threshold, "shingle": shingle, "groups": n_groups, "repeats": len(repeats)},
    )


def _findings(found: Groups) -> tuple[Finding, ...]:
    if not (n_crowded := int(found.is_crowded.sum())):
        return ()
    message = (
        f"{counted(n_crowded, 'kept document')} shared text with so many others that not all were compared, "
        "so some repeats may remain. Remove the boilerplate, or run this on the kept documents with another --seed."
    )
    return (Finding("boilerplate", "warning", (), message, {"documents": n_crowded}),)


def _advice(share: float, n_near: int, threshold: float) -> tuple[Advice, ...]:
    steps = []
    if n_near:
        steps.append(Advice("Read the least alike pairs in the report; if they differ, raise --threshold.", None, ""))
    if share:
        steps.append(Advice("Split only the kept documents (see --kept): repeats flatter scores.", None, ""))
    if not n_near and threshold > 0.5:
        steps.append(Advice("To find looser likenesses, try --threshold 0.5 --shingle 2.", None, ""))
    return tuple(steps)


def _sections(
    documents: Documents, found: Groups, largest: list[int], weakest: list[int], threshold: float
) -> list[Section]:
    sizes, is_repeat = np.bincount(found.leaders), found.leaders != np.arange(len(found.leaders))
    shown = _excerpts(documents, {*largest, *weakest, *found.leaders[weakest].tolist()})
    n_by_size = np.histogram(sizes, [*_SIZES.values(), np.inf])[0].tolist()
    by_size = BarPlot("Groups by their size", "groups", tuple(map(Bar, _SIZES, n_by_size)))
    edges = np.linspace(threshold, 1, 7 if threshold < 1 else 1)
    labels = [*(f"{edges[i]:.3g} to {edges[i + 1]:.3g}" for i in range(len(edges) - 1)), "the same"]
    n_by_likeness = np.histogram(found.similarities[is_repeat], [*edges, np.inf])[0].tolist()
    by_likeness = BarPlot("Repeats by their similarity", "documents", tuple(map(Bar, labels, n_by_likeness)))
    groups = Table(("documents", "the one kept"), tuple((f"{sizes[n]:,}", shown[n]) for n in largest), "Largest groups")
    pairs = tuple((f"{found.similarities[n]:.2f}", shown[int(found.leaders[n])], shown[n]) for n in weakest)
    sections = [Section("Groups", plots=(by_size, by_likeness), tables=(groups,))]
    if pairs:
        sections.append(Section("The least alike pairs", tables=(Table(("similarity", "kept", "repeat"), pairs),)))
    return sections


def _excerpts(documents: Documents, wanted: set[int]) -> dict[int, str]:
    excerpts, start = {}, 0
    for batch in documents.batches():
        for n in (n for n in wanted if start <= n < start + len(batch)):
            text = batch[n - start]
            excerpts[n] = f"{documents.place(n)}: {' '.join(text[:_EXCERPT].split())}{'…' * (len(text) > _EXCERPT)}"
        start += len(batch)
    return excerpts
