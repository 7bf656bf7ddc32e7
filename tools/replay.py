"""List the findings that the page makes of a folder of results, one a line: python -m tools.replay [RESULTS]

Run it before and after a change to the judge, and compare the two lists.
"""

import sys
from pathlib import Path

from jaxscale.publish.page.data import page_data
from jaxscale.store.runs import read_runs

if __name__ == "__main__":
    for machine in page_data(read_runs(Path(sys.argv[1] if sys.argv[1:] else "results"))).machines:
        lines = (
            f"{story.title} {story.status}\t{member.sentence}" for story in machine.stories for member in story.members
        )
        for line in sorted(lines):
            print(f"{machine.name}\t{line}")
