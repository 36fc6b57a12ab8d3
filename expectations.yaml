# Your own checks of the records, which Great Expectations runs in the stage `validate`, beside the built-in ones.
# List them under the summary table that they judge. The tables are in data/records/summaries. For example:
#
# days:
#   - type: expect_column_values_to_be_between
#     column: users
#     min_value: 1000
#     on_failure: flag   # only warn. The default, stop, ends the run
# groups:
#   - type: expect_column_distinct_values_to_contain_set
#     column: group
#     value_set: [DE, NL]

snapshots: []
files: []
cell_files: []
days: []
cells: []
groups: []
