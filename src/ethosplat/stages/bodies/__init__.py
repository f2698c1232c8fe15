"""What each stage does, in a module of its name.

`main` reads stores, calls the library and writes. A chunk's is given its writer, and returns the
store's attributes. None of them asks whether its result is current.
"""
