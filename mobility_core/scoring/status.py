"""The values of the column `status`, which says why a user has no answer.

A user whose every row was rejected has the reader's reason as their status, such as `bad_time`.
"""

OK = "ok"
UNKNOWN_CELL = "unknown_cell"  # the reader's reason for an event at a cell that is in no cell table
OUTSIDE_AREA = "outside_area"  # the user's last event is far from every location of the model
NOT_SEEN_LATELY = "not_seen_lately"  # the user has been silent for over a day
EXCLUDED_GROUP = "excluded_group"  # the user is of one of `visitors.exclude_groups`

# Only in translations:
NO_GROUP = "no_group"  # the records give the user no group
UNKNOWN_GROUP = "unknown_group"  # the model has never seen the user's group
OTHER_GROUP = "other_group"  # the model is not the one that translates the user's group
NO_WHOLE_WINDOW = "no_whole_window"  # the user was never seen in enough steps without a gap
UNKNOWN_START = "unknown_start"  # the model knows no translation from where the user's window starts
