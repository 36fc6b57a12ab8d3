"""Options that several commands share."""

from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

Horizon = Annotated[int, Option(metavar="H", help="Answer for the steps 1 to H ahead.")]


class CommandWithSeveralEvents(TyperCommand):
    """Lets `--events` take several values, as in `--events *.csv`. Typer wants an option repeated before each."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeated: list[str] = []
        latest_option = None
        for word in args:
            if word.startswith("-"):
                latest_option = word
            elif latest_option == "--events" and repeated[-1] != "--events":
                repeated.append("--events")
            repeated.append(word)
        return super().parse_args(ctx, repeated)
