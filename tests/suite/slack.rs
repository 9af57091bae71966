//! Slack at its real hosts, through the official clients.
