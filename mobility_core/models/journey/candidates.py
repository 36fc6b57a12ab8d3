"""The candidates of each question: the k locations with the best prior score.

The crowd's tables, the user's history and the source window each propose locations. Every distinct location that is
proposed for a question gets a *slot*, where the evidence for it is gathered. The prior score is a fixed weighted sum
of that evidence. It picks the candidates, and the network learns a correction to it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, ExpandedRanges, Floats, Ints
from mobility_core.models.journey.crowd import LONG_SPAN, NEXT_SPAN, SHORT_SPAN, SPAN_ENDS, Crowd
from mobility_core.models.journey.history import History
from mobility_core.models.journey.questions import Questions
from mobility_core.models.journey.top_k import top_k
from mobility_core.models.journey.visits import VisitCounts, count_visits

# The prior score. The crowd's share of the steps that are as far ahead as the answer has the weight 1.
_BASE_SCORE = 1e-3  # of any location that is proposed
_OTHER_SHARES_WEIGHT = 0.4  # of the crowd's other shares, and of the share of the source window
_LAST_SEEN_WEIGHT = 0.05  # of being where the last event was
_VISITS_WEIGHT = 0.15  # of each share of the user's own visits
_OUTSIDE_WEIGHT = 0.5  # of the crowd's share outside the candidates, in the score of all other locations together

_MIN_OUTSIDE_SHARE = 0.01  # so that an answer outside the candidates is never ruled out
_IMPOSSIBLE_SCORE = 1e-30  # in place of zero, which has no logarithm
_SLOTS_PER_CANDIDATE = 2  # a guess, which only sizes a hash table


class CrowdShares(NamedTuple):
    """The crowd's shares of a location. All the arrays have one shape."""

    next_step: Floats  # of the next steps after one at the present location
    onward: Floats  # of the next steps after one whose last event was where the user's was
    ahead: Floats  # of the steps about as far ahead as the answer, and at least two
    later: Floats  # of the other locations seen soon before or after the present one
    turn: Floats  # of the moves that follow the user's last move
    group_turn: Floats  # of the moves that the user's group makes from where the last event was


@dataclass(frozen=True, eq=False)
class Candidates:
    """The k candidates of each of n questions, best first, and the evidence for them."""

    location: Ints  # (n, k) distinct in each row
    prior_score: Floats  # (n, k)
    crowd: CrowdShares  # (n, k)
    is_common_move: Bools  # (n, k) whether the crowd's tables lead there from where the user is
    source_share: Floats  # (n, k) of the steps of the source window
    own: VisitCounts  # (n, k) the user's visits to each candidate
    own_total: VisitCounts  # (n,) and to all locations

    @cached_property
    def outside_share(self) -> Floats:
        """(n,) the crowd's share of next steps that are at none of the candidates."""
        share: Floats = np.maximum(1 - self.crowd.next_step.sum(axis=1), _MIN_OUTSIDE_SHARE)
        return share

    def prior_logits(self, locations: int, ruled_out: Ints) -> Floats:
        """(n, k + 1) the log of each candidate's prior score, and last that of all the other locations together.

        `ruled_out` has a location that cannot be the answer, or NOWHERE, for each question.
        """
        count, k = self.location.shape
        has_others = k < locations
        outside_score = _OUTSIDE_WEIGHT * self.outside_share if has_others else np.full(count, _IMPOSSIBLE_SCORE)
        score = np.where(self.location == ruled_out[:, None], _IMPOSSIBLE_SCORE, self.prior_score)
        logits: Floats = np.log(np.column_stack([score, outside_score]), dtype=np.float32)
        return logits


def select_candidates(
    questions: Questions, history: History, crowd: Crowd, *, use_counts: bool, use_clock: bool
) -> Candidates:
    """As many candidates as a row of the crowd's tables has locations."""
    lookup = _look_up(questions, history, crowd)
    slots = _assign_slots(_propose(questions, history, crowd, lookup), crowd.locations)

    shares_in_tables = _crowd_shares(questions, crowd, lookup, slots)
    shares = shares_in_tables if use_counts else _zero_shares(len(slots))
    source_steps = np.bincount(slots.of.source_window, minlength=len(slots))
    source_share = (source_steps / questions.source_width).astype(np.float32)
    own = count_visits(
        history,
        questions.answer_step,
        slot_of_entry=slots.of.visited,
        slot_of_passage=slots.of.passed_through,
        slots=len(slots),
        use_clock=use_clock,
    )
    own_total = VisitCounts._make(slots.sum_by_question(counts) for counts in own)

    score = _score_from_crowd(questions, history, slots, shares, source_share)
    _add_score_from_visits(score, slots, own, own_total)
    _, k = crowd.tables.near.shape
    best = top_k(owner=slots.question, location=slots.location, score=score, k=k)
    shares_of_best = CrowdShares._make(values[best] for values in shares_in_tables)
    return Candidates(
        location=slots.location[best].astype(np.int32),
        prior_score=score[best],
        crowd=shares_of_best if use_counts else _zero_shares(best.shape),
        is_common_move=np.any(shares_of_best, axis=0),
        source_share=source_share[best],
        own=VisitCounts._make(counts[best] for counts in own),
        own_total=own_total,
    )


class _CrowdLookup(NamedTuple):
    """Where the crowd's tables speak of each question."""

    here_in_tables: Ints  # (n,) the present location's row in the crowd's tables
    last_seen_in_tables: Ints  # (n,) and that of the last event's location
    moved_on: Ints  # the questions for which the two differ
    turns: ExpandedRanges  # `owner` is a question, and `member` one of the tables' turns
    group_turns: ExpandedRanges


def _look_up(questions: Questions, history: History, crowd: Crowd) -> _CrowdLookup:
    last_seen_in_tables = crowd.row(questions.table, history.last_seen_at)
    return _CrowdLookup(
        here_in_tables=crowd.row(questions.table, history.here),
        last_seen_in_tables=last_seen_in_tables,
        moved_on=np.flatnonzero(history.last_seen_at != history.here),
        turns=crowd.turns_after(last_seen_in_tables, history.came_from),
        group_turns=crowd.turns_of_group(last_seen_in_tables, questions.group),
    )


class _Proposals(NamedTuple):
    """An integer for each time that a location is proposed for a question, by what proposed it."""

    near_here: Ints  # k for each question
    near_last_seen: Ints  # k for each question whose user has moved on
    turns: Ints
    group_turns: Ints
    visited: Ints  # one for each entry of the history
    passed_through: Ints
    source_window: Ints  # one for each step after the start


def _propose(questions: Questions, history: History, crowd: Crowd, lookup: _CrowdLookup) -> _Proposals:
    """Each proposal as the key `question * locations + location`."""

    def keys(question: Ints, location: Ints) -> Ints:
        return (question * crowd.locations + location).ravel()

    tables = crowd.tables
    everyone = np.arange(len(questions))
    translations = np.flatnonzero(questions.is_translation)
    after_start = questions.source_window[translations, 1:]
    passed_through = history.passed_through
    return _Proposals(
        near_here=keys(everyone[:, None], tables.near[lookup.here_in_tables]),
        near_last_seen=keys(lookup.moved_on[:, None], tables.near[lookup.last_seen_in_tables[lookup.moved_on]]),
        turns=keys(lookup.turns.owner, tables.turn_to[lookup.turns.member]),
        group_turns=keys(lookup.group_turns.owner, tables.turn_to[lookup.group_turns.member]),
        visited=keys(history.entry_question, history.entry_location),
        passed_through=keys(passed_through.question, passed_through.location),
        source_window=keys(translations[:, None], after_start),
    )


@dataclass(frozen=True, eq=False)
class _Slots:
    """A slot for each distinct question and location among the proposals."""

    question: Ints  # (slots,)
    location: Ints  # (slots,)
    of: _Proposals  # the slot of each proposal

    def __len__(self) -> int:
        return len(self.question)

    def sum_by_question(self, values: Floats) -> Floats:
        """(slots,) to (n,)."""
        return np.bincount(self.question, weights=values).astype(np.float32)


def _assign_slots(keys: _Proposals, locations: int) -> _Slots:
    # A long history proposes a few locations many times, so a hash table with room for every key would be mostly empty.
    expected_slots = _SLOTS_PER_CANDIDATE * len(keys.near_here)
    slot_of_proposal, key_of_slot = pd.factorize(np.concatenate(keys), size_hint=expected_slots)
    ends = np.cumsum([len(part) for part in keys])
    slots_by_proposer = _Proposals._make(np.split(slot_of_proposal, ends[:-1]))
    question, location = np.divmod(key_of_slot, locations)
    return _Slots(question=question, location=location, of=slots_by_proposer)


def _zero_shares(shape: int | tuple[int, ...]) -> CrowdShares:
    return CrowdShares._make(np.zeros(shape, np.float32) for _ in CrowdShares._fields)


def _crowd_shares(questions: Questions, crowd: Crowd, lookup: _CrowdLookup, slots: _Slots) -> CrowdShares:
    """(slots,) shares, which are zero where the tables hold none."""
    tables = crowd.tables
    _, k = tables.near.shape
    near_here = slots.of.near_here.reshape(-1, k)
    near_last_seen = near_here.copy()
    near_last_seen[lookup.moved_on] = slots.of.near_last_seen.reshape(-1, k)
    span = np.where(questions.ahead <= SPAN_ENDS[SHORT_SPAN], SHORT_SPAN, LONG_SPAN)

    shares = _zero_shares(len(slots))
    shares.next_step[near_here] = tables.ahead[lookup.here_in_tables, NEXT_SPAN]
    shares.onward[near_last_seen] = tables.onward[lookup.last_seen_in_tables]
    shares.ahead[near_here] = tables.ahead[lookup.here_in_tables, span]
    shares.later[near_here] = tables.later[lookup.here_in_tables]
    shares.turn[slots.of.turns] = tables.turn_share[lookup.turns.member]
    shares.group_turn[slots.of.group_turns] = tables.turn_share[lookup.group_turns.member]
    return shares


def _score_from_crowd(
    questions: Questions, history: History, slots: _Slots, shares: CrowdShares, source_share: Floats
) -> Floats:
    """(slots,) the prior score, less the part that comes from the user's own visits."""
    asks_what_follows = ((questions.ahead == 1) | questions.asks_next_place)[slots.question]
    main_share = np.where(asks_what_follows, (shares.next_step + shares.onward) / 2, shares.ahead)
    other_score = _OTHER_SHARES_WEIGHT * (shares.later + shares.turn + shares.group_turn + source_share)
    other_score[slots.location == history.last_seen_at[slots.question]] += _LAST_SEEN_WEIGHT
    score: Floats = _BASE_SCORE + main_share + other_score
    return score


def _add_score_from_visits(score: Floats, slots: _Slots, own: VisitCounts, own_total: VisitCounts) -> None:
    """Add to each slot's score its shares of five kinds of visit, as if one more visit had gone elsewhere."""
    for counts, total in (
        (own.visits, own_total.visits),
        (own.recent, own_total.recent),
        (own.same_hour, own_total.same_hour),
        (own.recent_overnight, own_total.recent_overnight),
        (own.after_here, own_total.after_here),
    ):
        score_per_visit = _VISITS_WEIGHT / (total + 1)
        score += counts * score_per_visit[slots.question]
