"""What the audit log says about a policy: a draft of one, and what a change would do."""
