"""The manual's commands are taken by the real command line, and its links lead somewhere."""

import re
import shlex
import sys

import pytest
from asv.commands import make_argparser
from jaxscale.frontends.cli import run_command
from jaxscale.targets.suite import built_in_subjects

from support import ROOT

PAGES = {
    page: page.read_text() for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")))
}
_COMMAND = re.compile(r"(?:^(?:\$ )?|`)((?:jaxscale (?:run|explain|bisect)|asv (?:run|compare)) [^`\n]+)", re.MULTILINE)
_STANDS_FOR_A_VALUE = re.compile(r"TARGET|\.\.\. |…")
COMMANDS = sorted(
    {one for text in PAGES.values() for one in _COMMAND.findall(text) if not _STANDS_FOR_A_VALUE.search(one)}
)


def test_the_manual_has_commands_to_check():
    assert len(COMMANDS) > 40


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_is_accepted_and_its_example_exists(line, monkeypatch):
    program, verb, *words = shlex.split(line, comments=True)
    if program == "asv":
        assert make_argparser()[0].parse_args([verb, *words]).func
        return
    requests = []
    monkeypatch.setattr(f"jaxscale.frontends.operations.{verb}", lambda request, *_, **__: requests.append(request))
    monkeypatch.setattr("jaxscale.frontends.cli.measuring._finish", lambda *_: None)
    monkeypatch.setattr(sys, "argv", [program, verb, *words])
    with pytest.raises(SystemExit) as ended:
        run_command()
    assert ended.value.code == 0
    target = requests[0].target or ""
    if target.startswith("examples/"):
        assert (ROOT / target.partition(":")[0]).is_file()
    elif re.match(r"\w+\*|\w+\.(?!py|ipynb)|atlas$", target):
        assert built_in_subjects(target)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page, text in PAGES.items():
        for path, heading in re.findall(
            r"\]\((?!https:)([^)#]*)#?([^)]*)\)", re.sub(r"```.*?```", "", text, flags=re.DOTALL)
        ):
            linked = (page.parent / path).resolve() if path else page
            titles = re.findall(r"^#+ (.*)", PAGES.get(linked, ""), re.MULTILINE)
            anchors = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
            if not linked.exists() or (heading and heading not in anchors):
                broken.append(f"{page.name}: {path}#{heading}")
    assert broken == []
