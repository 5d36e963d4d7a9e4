"""Dialects from Python classes.

Defining a class checks it and makes a record of it that belongs to no context. Loading hands the records to
the extension, which answers MLIR from them and comes back only for the methods that the class defines.
"""
