"""What model authors build on: wrappers, identity, training and conformance."""
