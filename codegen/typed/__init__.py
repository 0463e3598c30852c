"""The typed program and its interpreter."""
