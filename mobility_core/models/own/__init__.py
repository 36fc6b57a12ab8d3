"""Users' own models, which are in no catalog.

Such a model always runs from a copy of its source, and the fitted model's folder keeps that copy. So it answers the
same after the user's files have changed, and on a machine that never had them.

`source.py` collects the files, `interactive.py` writes one for a class from a script or a notebook, and `importing.py`
runs them. `entries.py` says what kind of model a class is, and `trial.py` tries it out once it is fitted.
`answers.py` checks every answer that it gives from then on.
"""
