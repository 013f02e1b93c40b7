"""The models, each behind the protocol in `protocol.py` and listed in `registry.py`."""
