"""`geodet models`"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from . import options as o
from .printing import print_json, print_table

if TYPE_CHECKING:
    from geodet.models.card import Card


def models(
    model: Annotated[str | None, Argument(metavar="[NAME|FILE]", help="A model to show.")] = None,
    json: o.Json = False,
) -> None:
    """List the bundled models, or show one's card."""
    from geodet.models.store import bundled_names, load_model

    cards = [load_model(name).card for name in ([model] if model else bundled_names())]
    if json:
        print_json(cards[0].to_dict() if model else [card.to_dict() for card in cards])
    elif model:
        _print_card(cards[0])
    else:
        print_table([(c.name, ", ".join(c.names), c.description) for c in cards], text_columns=3)


def _print_card(card: "Card") -> None:
    print(f"{card.name}: {card.description}".rstrip(": "))
    if card.gsd_cm:
        print(
            f"Works at {card.gsd_cm:g} cm/px, and unenlarged up to {card.coarsest_gsd_cm:g} cm/px."
        )
    else:
        print(f"Has no known scale: any source is resized by {card.pixel_factor:.3g}.")
    print(f"Its boxes are {'rotated' if card.rotated else 'upright'}.")
    if card.largest_px:
        size = (
            f"{card.largest_px * card.gsd_cm / 100:.0f} m"
            if card.gsd_cm
            else f"{card.largest_px} px"
        )
        print(f"Trained on objects up to {size} long.")
    print("\nClasses and thresholds")
    rows = [
        (
            f"  {c.name}",
            f"{c.threshold:.2f}",
            ("" if c.by_default else "Only by name. ") + c.definition,
        )
        for c in card.classes
    ]
    print_table(rows, text_columns=3)
    for entry in card.scores:
        print(f"\nScores on {entry['set']}")
        for name, f in entry["classes"].items():
            figures = f"AP50 {f['ap50']:.3f}, AP50:95 {f['ap']:.3f}, {f['labels']} labels"
            if "centre_f1" in f:  # format 1 has neither
                figures = (
                    f"centre F1 {f['centre_f1']:.3f}, count {f['count_error']:+.1%}, {figures}"
                )
            print(f"  {name}: {figures}")
    for title, lines in (("Known failures", card.known_failures), ("Credits", card.credits)):
        if lines:
            print(f"\n{title}", *lines, sep="\n  ")
