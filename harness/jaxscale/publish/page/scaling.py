"""Word the ledger's answer to "does it scale?" along one count or size."""

from collections import Counter

from jaxscale.common.figures import counted
from jaxscale.ledger import table as layout
from jaxscale.ledger.ledger import Ledger
from jaxscale.model.verdicts import Verdict
from jaxscale.publish.page.records import Tone


def scaling_answer(track: layout.Track, ledger: Ledger) -> tuple[Tone, str]:
    cases = {case for line in track.lines if len(line) > 1 for case in line}
    if failing := [case for case in cases if any(launch.failed for launch in ledger.series[case])]:
        return "bad", f"No: {counted(len(failing), 'cases')} of {len(cases)} failed."
    if track.axis.question == "growth":
        judged = (one for one in ledger.own.verdicts_of_runs() if one.sizes and one.name == track.axis.parameter)
        verdicts = [[one] for one in judged if one.case in cases]
    else:
        verdicts = [ledger.verdicts(one) for one in ledger.table.scaling() if one.axis == track.axis]
    states, noun = Counter(map(_state, verdicts)), "verdicts" if track.axis.question == "growth" else "comparisons"
    if states["worse"]:
        return "bad", f"No: it falls behind its fair share in {states['worse']} of {counted(len(verdicts), noun)}."
    if states["open"] or not verdicts:
        return "unknown", "Not known: no blow-up was shown, but not every comparison has a verdict."
    return "good", "Yes, as far as these cases show: no blow-up was found."


def _state(verdicts: list[Verdict]) -> str:
    if any(one.is_worse and one.alternated for one in verdicts):
        return "worse"
    return "open" if not verdicts or any(one.is_open or one.is_worse for one in verdicts) else "fine"
