"""Turn the JSON of compare.py into the tables and chart of the docs."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
from comparison import summary
from comparison.summary import Json
from matplotlib import rc_context
from matplotlib.figure import Figure


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)) + "\n"


def _time(result: Json | None) -> str:
    if result is None or "us" not in result:
        return "refused" if result else "none"
    return f"{result['us']:.1f}" + ("" if result["right"] else f" (off by {result['error']:.0e})")


def _case_row(case: Json, builds: list[str], copy_rate: float) -> list[str]:
    ours, ratio = case["results"]["default"], summary.ratio(case, "default")
    return [
        f"`{case['name']}` {case['note']}".strip(),
        _time(summary.best_peer(case)),
        *(_time(case["results"].get(build)) for build in builds),
        f"{ratio:.2f}x" if ratio else "",
        summary.rate(case, ours["us"], copy_rate) if "us" in ours else "",
    ]


def sections(run: Json) -> Iterator[str]:
    totals = [(group, build, summary.statistics_of(ratios)) for group, build, ratios in summary.totals(run)]
    yield table(
        ["group", "build", *totals[0][2]], ([group, build, *figures.values()] for group, build, figures in totals)
    )
    builds = [build for build in summary.BUILDS if any(build in case["results"] for case in run["cases"])]
    header = ["case", "peer, us", *(f"{build}, us" for build in builds), "ratio", "rate (of a copy's)"]
    for family in dict.fromkeys(case["family"] for case in run["cases"]):
        rows = (_case_row(case, builds, run["copyRate"]) for case in run["cases"] if case["family"] == family)
        yield f"### {family}\n\n{table(header, rows)}"


def draw(run: Json, path: Path) -> None:
    families: dict[str, list[float]] = {}
    for case in filter(summary.is_kernel_bound, run["cases"]):
        if ratio := summary.ratio(case, "default"):
            families.setdefault(case["family"], []).append(ratio)
    figure = Figure(figsize=(8, 0.4 * len(families) + 1.2), layout="constrained")
    axes = figure.subplots()
    for row, ratios in enumerate(families.values()):
        axes.scatter(ratios, [row] * len(ratios), alpha=0.6, color="tab:blue")
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(families)), list(families))
    axes.invert_yaxis()
    axes.grid(axis="x", which="both", alpha=0.25)
    axes.set(xlabel="ONNX Runtime WebGPU's time over kernelc's; one dot a case", title=run["device"])
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "kernelc"}):
        figure.savefig(path, metadata={"Date": None})


@click.command(help=__doc__)
@click.argument("results", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--chart", type=click.Path(dir_okay=False, path_type=Path), help="Write an SVG chart here.")
def main(results: Path, chart: Path | None) -> None:
    run = json.loads(results.read_bytes())
    click.echo("\n".join(sections(run)), nl=False)
    if chart:
        draw(run, chart)


if __name__ == "__main__":
    main()
