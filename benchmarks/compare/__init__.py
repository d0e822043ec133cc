"""bayesd beside rspamd, Bogofilter and SpamAssassin, on the same mail in one run: see docs/performance.md."""
