"""The SMTP and LMTP server that the proxy and the feedback listener share."""
