"""Planning with a built catalog's browser module, in Node."""

import json
import subprocess
import tempfile
from pathlib import Path


def browser_module_plans(out, requests, with_shaders=True):
    """Each request names its `op`. A pass has its `wgsl`, or else only the name of its `module`."""
    with tempfile.TemporaryDirectory() as folder:
        # As a module and not as JSON, so that NaN, the infinities and -0 arrive.
        names = {"requests": requests, "withShaders": with_shaders}
        file = Path(folder, "requests.mjs")
        file.write_text("".join(f"export const {name} = {json.dumps(value)};\n" for name, value in names.items()))
        command = ["node", Path(__file__).with_name("plan_all.mjs"), out, file]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)
