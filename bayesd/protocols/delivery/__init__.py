"""Where filtered mail goes: a next hop over SMTP or LMTP, or a Maildir."""
