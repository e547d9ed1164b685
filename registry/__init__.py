"""The Pinledger service: a Django project and its one app."""
