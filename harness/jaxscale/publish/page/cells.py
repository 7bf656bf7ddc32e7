"""The page's rows and cells: each case, with its launches' values and how it failed."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import asdict, replace

from jaxscale.axes.counts import describe_case
from jaxscale.common.figures import counted, rounded
from jaxscale.common.privacy import digest_of_text
from jaxscale.common.progress import one_line, printable_lines
from jaxscale.judge.pairs import typical
from jaxscale.judge.summary import summarise
from jaxscale.ledger.ledger import Ledger
from jaxscale.ledger.table import row_of
from jaxscale.model.cases import CaseId
from jaxscale.model.launches import Failure, Hardware, Launch
from jaxscale.publish.page.records import Cell, Row


class Cells:
    """`index` gives the place of a case's cell in `cells`."""

    def __init__(self, ledger: Ledger, own: Collection[CaseId]) -> None:
        rows: dict[CaseId, int] = {}
        self.index = {case: number for number, case in enumerate(ledger.table.launches)}
        self.cells = []
        self._environments = {
            case.environment: f"jax {launches[0].context.jax} (environment {case.environment.split()[-1]})"
            for case, launches in ledger.table.launches.items()
            if not case.recipe
        }
        for case, launches in ledger.table.launches.items():
            cell = _cell(rows.setdefault(row_of(case), len(rows)), case, launches)
            cell.joint = describe_hardware(launches[0].machine) if case in ledger.joints else None
            cell.own = case in own
            self.cells.append(cell)
        self.rows = [Row(key_of(row), title_of(row), group_of(row)) for row in rows]

    def __getitem__(self, case: CaseId) -> Cell:
        return self.cells[self.index[case]]

    def in_words(self, text: str) -> str:
        """One line, with the user's environments named by their JAX."""
        for name, words in self._environments.items():
            text = text.replace(name, words)
        return one_line(text)

    def mark(self, cases: Iterable[CaseId], story: int) -> None:
        for case in cases:
            self[case].stories.append(story)


def key_of(row: CaseId) -> str:
    """A row's key is in the addresses that readers share, so it is made of a fixed list of fields."""
    names = ["workload", "version", "environment", "params", "devices", "ranks", "nodes", "split", "family", "args",
             "setting", "platform", "copy", "is_program"]  # fmt: skip
    values = asdict(row)
    names += (name for name in ("variants", "sizes", "pins", "commit", "compiled_for") if values[name])
    return digest_of_text(f"(CaseId({', '.join(f'{name}={values[name]!r}' for name in names)}),)")


def title_of(case: CaseId) -> str:
    return one_line(" ".join((describe_case(case), *case.setting)))


def group_of(case: CaseId) -> str:
    """The family, or for a user's own program its file."""
    return one_line(case.family or case.workload.partition(":")[0])


def describe_hardware(hardware: Hardware) -> str:
    return ", ".join(filter(None, (hardware.cpu, counted(hardware.cores, "cores"), hardware.accelerator)))


def _cell(row: int, case: CaseId, launches: Sequence[Launch]) -> Cell:
    figures = {metric: rounded(figure, 3) for metric in case.metrics if (figure := typical(launches, metric))}
    values = {name: [rounded(value, 3) for launch in launches if (value := launch.value(name))] for name in figures}
    cell = Cell(row, case.environment, "ok", len(launches), values, figures)
    if any(launch.outcome != "ok" for launch in launches):
        summary = summarise(launches)
        cell.outcome, cell.failures = summary.outcome, summary.failures
        cell.failure = summary.failure and _printable(summary.failure)
    return cell


def _printable(failure: Failure) -> Failure:
    stacks = {rank: "\n".join(printable_lines(stack)) for rank, stack in failure.stacks.items()}
    output = "\n".join(printable_lines(failure.output))
    return replace(failure, detail=one_line(failure.detail), stacks=stacks, waits_at={}, output=output)
