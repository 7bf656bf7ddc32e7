"""`--package NAME=A,B`: the versions of one package, with JAX held still."""

import functools
import re
from collections.abc import Sequence

from msgspec.structs import replace
from packaging.utils import canonicalize_version
from packaging.version import Version

from jaxscale.axes.axis import History
from jaxscale.axes.counts import describe_case
from jaxscale.model.cases import Case, CaseId
from jaxscale.model.findings import Finding
from jaxscale.model.launches import Launch


class Package(History):
    skips_broken_values = True

    def __init__(self, package: str) -> None:
        super().__init__("package", package)
        self.package, self.noun = package, f"{package} release"
        self.if_unused = f"the program never imports the installed {package}"

    def apply(self, case: Case, value: str) -> Case:
        return replace(case, pins=(*case.pins, (self.package, value)))

    def typed(self, case: Case) -> str:
        return self.stored(case.id)

    def stored(self, case: CaseId) -> str:
        return dict(case.pins)[self.package]

    def without(self, case: CaseId) -> CaseId:
        return replace(case, pins=tuple(pin for pin in case.pins if pin[0] != self.package))

    def track(self, case: CaseId) -> str:
        return self.noun

    def at(self, case: CaseId) -> str:
        return f"with {case.sources[self.package]}"

    def position(self, case: CaseId) -> Version:
        return Version(self.stored(case))

    def arguments(self, cases: Sequence[Case]) -> list[str]:
        return self.published_arguments([case.id for case in cases])

    def published_arguments(self, cases: Sequence[CaseId]) -> list[str]:
        return ["--package", f"{self.package}={','.join(map(self.stored, cases))}"]

    def looks_like_a_value(self, word: str) -> bool:
        return bool(re.fullmatch(r"([,.]*(v?\d+(\.\d+){1,3}|latest))+[,.]*|,|\.\.", word))

    def observed(self, launch: Launch) -> str | None:
        asked, imported = self.stored(launch.case), launch.context.packages.get(self.package)
        return asked if imported and canonicalize_version(imported) == canonicalize_version(asked) else imported

    def phrases(self, finding: Finding) -> tuple[str, str]:
        span = "" if finding.exact else f" (somewhere in {finding.from_}..{finding.to})"
        subject = f"{describe_case(finding.case, leave_out=self.package)} with {self.package} {finding.to}{span}"
        return subject, f"with {finding.from_}"


@functools.cache
def package(name: str) -> Package:
    return Package(name)
