"""`bayesd setup`: planning the changes that attach bayesd to this host's mail system, making and undoing them."""
