"""The audit journal, its proofs, and its index in the database."""
