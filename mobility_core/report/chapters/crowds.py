"""The chapter on crowds: the map of visitors by hour, and the back-test of the forecast if that study was run."""

from mobility_core.report.chapters.studies import backtest_cards
from mobility_core.report.inputs import ReportInputs
from mobility_core.report.maps.by_hour import visitors_by_hour_card
from mobility_core.report.maps.counts import VisitorCounts
from mobility_core.report.maps.places import MappedPlaces
from mobility_core.report.parts import Chapter


def crowds_chapter(inputs: ReportInputs, places: MappedPlaces, counts: VisitorCounts) -> Chapter:
    cards = [visitors_by_hour_card(inputs, places, counts)]
    if "backtest" in inputs.studies:
        timezone = inputs.dataset.domain.clock.timezone
        cards += backtest_cards(inputs.studies["backtest"], inputs.next_location.styles, timezone)
    introduction = "Where visitors are through the day, as the records show it."
    return Chapter(name="crowds-by-hour", title="Crowds", paragraphs=[introduction], cards=cards)
