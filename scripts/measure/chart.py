"""Draws the README's chart from the results of `standard`."""

from html import escape
from pathlib import Path

from results import Row

WIDTH, LABELS, VALUES, ROW, TOP = 760, 220, 170, 38, 40
# A page cannot style an image, and may be dark where the system is not. So the image brings its
# own ground, and follows the system.
STYLE = """
text { font: 15px system-ui, sans-serif; fill: #1f2328 }
.note { font-size: 13px; fill: #59636e }
.ground { fill: #fff; stroke: #d1d9e0 }
.ours { fill: #0969da }
.peer { fill: #818b98 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .note { fill: #9198a1 }
  .ground { fill: #0d1117; stroke: #3d444d }
  .ours { fill: #4493f8 }
}
"""
OURS = {"embedded": "SMSluice, embedded", "kafka": "SMSluice on Kafka"}


def draw(figures: dict[str, Row], path: Path) -> None:
    """Of several binaries, it shows the last."""
    if not (standard := figures.get("standard", {})).get("medians"):
        raise SystemExit("a chart needs `standard`: take it now, or give its --json file")
    bars = {OURS.get(it["engine"], it["gateway"]): it for it in standard["medians"]}
    ranked = sorted(bars.items(), key=lambda bar: -bar[1]["parts_per_second"])
    scale = (WIDTH - LABELS - VALUES) / ranked[0][1]["parts_per_second"]
    title = "Parts a second, from submit to receipt"
    shapes, summary = [f'<text x="16" y="26" font-weight="600">{title}</text>'], []
    for place, (name, row) in enumerate(ranked):
        rate, y = row["parts_per_second"], TOP + place * ROW
        length, value = max(1, round(rate * scale)), f"{float(f'{rate:.3g}'):,.0f}"
        if row["engine"] and row.get("times_the_peer"):
            value += f" ({row['times_the_peer']:.1f}×)"
        kind = "ours" if row["engine"] else "peer"
        shapes += [
            f'<text x="{LABELS - 12}" y="{y + 23}" text-anchor="end">{escape(name)}</text>',
            f'<rect class="{kind}" x="{LABELS}" y="{y + 6}" width="{length}" height="24" rx="2"/>',
            f'<text x="{LABELS + length + 8}" y="{y + 23}">{value}</text>',
        ]
        summary.append(f"{escape(name)}: {value}")
    height, conditions = TOP + len(ranked) * ROW + 38, standard["conditions"]
    note = f"Median of {conditions['runs']}. Gateway, load tool and any broker share"
    note += f" {conditions['cores']} cores ({escape(conditions['cpu'])})."
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>{title}. {'; '.join(summary)}</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="ground" x=".5" y=".5" width="{WIDTH - 1}" height="{height - 1}" rx="6"/>',
        *shapes,
        f'<text class="note" x="16" y="{height - 14}">{note}</text>',
        "</svg>\n",
    ]
    path.write_text("\n".join(lines))
