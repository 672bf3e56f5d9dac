"""The verdict on mined rules, with its summary."""

from typing import Any

import numpy as np

from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.explore.baskets.choosing import FEWEST_BASKETS, decimal
from whyfit.explore.baskets.halves import HOLDING_LEVEL, Halves
from whyfit.explore.baskets.sections import Mined, distinct, sections, spelled
from whyfit.report.diagnosis import Advice, Diagnosis, Finding, Verdict, next_lines
from whyfit.report.text import figure, percent

_ENOUGH_BASKETS = 30  # to believe that there is no rule
_NOTABLE_LIFT = 1.2


def diagnose(mined: Mined, notes: Notes) -> Diagnosis:
    baskets, (support, confidence, max_size), trials = mined.baskets, mined.settings, mined.halves.trials
    (verdict, words), findings, advice = _verdict(mined), _findings(mined), _advice(mined)
    limits = f"Support {decimal(support)} ({counted(mined.min_count, 'basket')}), confidence {confidence:g}"
    limits += f", at most {counted(max_size, 'item')} to a set." if max_size else "."
    limits += f" The support was chosen as {mined.reason}." * bool(mined.reason)
    found = f"{counted(len(mined.itemsets), 'item set')} and {counted(len(mined.rules), 'rule')}"
    kinds = ": {real:,} real, {redundant:,} no better than a simpler rule, {unproven:,} that may be chance"
    best = distinct(mined.rules, min(mined.tally["real"], 1000))[:5]
    summary = [
        ("Limits", limits),
        ("Found", f"{found}{kinds.format(**mined.tally) * bool(len(mined.rules))}."),
        ("Score", _score(mined.halves)),
        ("Verdict", words),
        *(("Best" * (i == 0), _described(rule)) for i, rule in enumerate(best)),
        *(("Mind", finding.message) for finding in findings),
        *next_lines(advice),
    ]
    metrics = {"rules_holding" if kind == "all" else f"{kind}_rules_holding": t.holding for kind, t in trials.items()}
    return Diagnosis(
        subject=f"{counted(len(baskets), 'basket')}, with {baskets.sizes.mean():.1f} of "
        f"{counted(baskets.n_items, 'item')} on average.",
        metric="rules_holding",
        score=metrics.get("rules_holding", Estimate(0.0, 0.0, 1.0)),
        metrics=metrics,
        baselines={"chance": Estimate(HOLDING_LEVEL, 0.0, HOLDING_LEVEL)},
        verdict=verdict,
        findings=(Finding("rules", "note", (), f"{limits} {found}.", _evidence(mined)), *findings),
        advice=tuple(advice),
        rows={"baskets": len(baskets), "training": mined.halves.n_mined, "test": mined.halves.n_untouched},
        notes=tuple(notes.messages),
        summary=tuple(summary),
        sections=sections(mined, notes),
    )


def _evidence(mined: Mined) -> dict[str, Any]:
    support, confidence, max_size = mined.settings
    limits = {"support": float(support), "confidence": float(confidence), "max_size": max_size and int(max_size)}
    return limits | {"itemsets": len(mined.itemsets), "rules": len(mined.rules), **mined.tally}


def _verdict(mined: Mined) -> tuple[Verdict, str]:
    n_real, trial = mined.tally["real"], mined.halves.trials.get("real")
    if n_real and trial and trial.holding.value >= 0.5:
        return "good", f"Some items do go together: {counted(n_real, 'rule')} beyond chance and beyond simpler rules."
    if n_real:
        return (
            "cannot_tell",
            f"Cannot tell: {counted(n_real, 'rule')} beyond chance, but unconfirmed on the halves.",
        )
    if mined.tally["redundant"]:
        return "cannot_tell", "Some items go together, but no rule here is shown to need all of its items."
    if len(mined.baskets) < _ENOUGH_BASKETS:
        return "cannot_tell", "Cannot tell: these are too few baskets to tell a rule from chance."
    if mined.rules.is_empty():
        return "no_signal", "No real rules: none reaches this support and confidence."
    return "no_signal", "No real rules: items that are picked independently would give rules like these."


def _score(halves: Halves) -> str:
    if not halves.trials:
        return "None: half of the baskets gave no rule to try on the other half."
    real = halves.trials.get("real")
    return (
        f"{percent(halves.trials['all'].holding, 0)} of the rules mined on half of the baskets hold on the other half"
        f"{f', and {percent(real.holding, 0)} of the real ones' if real else ''}. "
        f"Chance gives up to {HOLDING_LEVEL:.0%}."
    )


def _findings(mined: Mined) -> list[Finding]:
    """Two items meet more often than chance has it merely because both are likelier in a large basket."""
    sizes, shares = mined.baskets.sizes, mined.baskets.counts / len(mined.baskets)
    lift = float(np.mean(sizes * (sizes - 1.0)) / (shares.sum() ** 2 - (shares**2).sum()))
    if lift < _NOTABLE_LIFT or not mined.tally["real"]:
        return []
    message = f"Baskets vary in size, so the average pair has a lift of {lift:.1f}. A lift near that says little."
    return [Finding("basket_size", "note", (), message, {"lift": lift})]


def _advice(mined: Mined) -> list[Advice]:
    confidence, steps = mined.settings.confidence, []
    if mined.tally["real"]:
        steps.append(("Start with the real rules, and try one before relying on it: a lift is not a cause.", ""))
    elif confidence > 0.1:
        how = f"--confidence {confidence / 2:.2g}"
        steps.append((f"Look for weaker rules, with {how}.", how))
    if mined.rules.is_empty() and not mined.reason and mined.min_count > FEWEST_BASKETS:
        steps.append(("Leave out --support, to have one chosen from the data.", "support=None"))
    if mined.tally["unproven"] > len(mined.rules) / 2:
        steps.append(("To settle the rules that may be chance, add baskets or group the items into kinds.", ""))
    return [Advice(action, None, how) for action, how in steps]


def _described(rule: dict[str, Any]) -> str:
    figures = f"lift {figure(rule['lift'])} (at least {figure(rule['lift_low'])})"
    return f"{spelled(rule)}: {rule['confidence']:.0%} of the time, {figures}, {counted(rule['count'], 'basket')}"
