"""HTML as a browser shows it: `page` walks the tree, `sheet` and `css` say what is declared, `look` what results."""
