"""Where results and the page go: an asv suite's folders, or .jaxscale."""

from pathlib import Path

import msgspec

from jaxscale.common.errors import UsageError

OWN_CONFIG = "asv.jaxscale.json"  # beside a project's own configuration of asv
ASV_CONFIGS = ("asv.conf.json", "asv.conf.jsonc")


class Folders(msgspec.Struct, frozen=True):
    """A suite's folders. The defaults are asv's."""

    results_dir: str = "results"
    html_dir: str = "html"
    benchmark_dir: str = "benchmarks"


def folders_in(config: object) -> Folders:
    """Those of a configuration that asv has loaded."""
    try:
        return msgspec.convert(vars(config), Folders)
    except msgspec.ValidationError as error:
        raise UsageError(f"asv.conf.json: {error}") from None


def default_folders() -> Folders:
    """Those of the jaxscale suite in the current folder, if there is one."""
    path = next((Path(name) for name in (OWN_CONFIG, *ASV_CONFIGS) if Path(name).is_file()), None)
    text = path.read_bytes().replace(b"\0", b"") if path else b""  # UTF-16 gets a message, like any other damage
    if path is None or (text.strip() and b"jaxscale" not in text):
        return Folders(".jaxscale/results", ".jaxscale")
    from asv import config, util  # slow to import

    try:
        return folders_in(config.Config.load(str(path)))
    except TypeError:
        problem = 'it must be an object that has "version": 1, without quotes around the number'
    except (util.UserError, ValueError) as error:
        problem = str(error).replace("<string>:", "line ") if text.strip() else "it is empty"
    raise UsageError(f"cannot read {path}: {' '.join(problem.split())}; mend it, or give --results")


def make_folder(folder: Path) -> None:
    """A new .jaxscale has git ignore it, so that a run leaves nothing untracked in the user's repository."""
    new = [one for one in (folder, *folder.parents) if one.name == ".jaxscale" and not one.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for own in new:
        (own / ".gitignore").write_text("*\n")
