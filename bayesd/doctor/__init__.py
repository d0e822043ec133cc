"""The checks of `bayesd doctor`. They change nothing, and each finding names its fix."""
