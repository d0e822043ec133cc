"""HTML as a browser shows it.

`page` is the way in. `css`, `sheet` and `defaults` read what is declared, and `cascade` finds which of it applies to an
element. `legibility` says which declarations may hide text; for the elements that have one, `style` and `look` work out
the result, and `screen` takes out of the tree what cannot be seen. `copies` bounds the tree.
"""
