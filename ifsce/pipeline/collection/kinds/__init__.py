"""One module for each kind of model, named as in `palette.json`, with `read(content) -> Model`.

`read` undoes `Model.content`. It raises ValueError, with a clause that says what is wrong.
"""
