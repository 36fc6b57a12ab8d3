"""Every feature of `journey`, declared once.

    declaration     what a feature is, and the input groups that can be left out
    subjects        what features are computed from
    scaling         how values are brought to a size of about one
    of_steps        the features of each row that the LSTM reads
    of_questions    those of a question as a whole
    of_moments      those of the moment at which it is asked
    of_candidates   those of each candidate
    of_endings      those of a step's ending, which steps and questions share
    table           the tables in docs/journey.md

To add a feature, add one `Feature` to the tuple in its module, and print the docs' tables again with
`python -m mobility_core.models.journey.features.table`.

A saved network has weights for each feature, by position. So adding, moving or rescaling one changes what every
saved model means.
"""
