"""Regenerate every figure and table: python experiments/run_all.py [--quick] [--out FOLDER]"""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    for script in sorted(Path(__file__).parent.glob("*.py")):
        if script.stem not in ("run_all", "common"):
            print(f"\n{script.stem}", flush=True)
            subprocess.run([sys.executable, script, *sys.argv[1:]], check=True)
