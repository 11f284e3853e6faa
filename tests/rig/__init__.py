"""What the tests stand on. Every server here is started by the test that uses it."""
