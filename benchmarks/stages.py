"""Wall time of each kind of stage in `crackecho run`, and the run's CPU time and peak memory.

make benchmark-stages [OPTIONS='--profile quick --here']
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from timing import profile_command


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="quick")
    parser.add_argument("--here", action="store_true", help="use the current project")
    options, durations_s = parser.parse_args(), defaultdict(list)
    crackecho = Path(sys.executable).with_name("crackecho")

    def record_duration(line):
        if match := re.match(r"Finished stage '([^@']+).*' in ([\d.]+) s", line):
            durations_s[match[1]].append(float(match[2]))

    with tempfile.TemporaryDirectory() as directory:
        if not options.here:
            subprocess.run([crackecho, "init", directory], check=True)
        command = [crackecho, "run", "--profile", options.profile]
        profile_command("run", command, record_duration, cwd=None if options.here else directory)
    print("Stages run concurrently, so their times add up to more than the run's.")
    for name, seconds in durations_s.items():
        print(f"  {f'{name} ({len(seconds)})':42} {sum(seconds):7.2f} s wall")


if __name__ == "__main__":
    main()
