"""Keeping models in step with the ledger. follower.py has the rule, and upkeep.py says when the slow work is done."""
