"""`pinledger demo`: sample servers, the people who own and review them, and a bar to drive both."""
