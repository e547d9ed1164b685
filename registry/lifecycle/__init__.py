"""Every change of state. Each public function is one transaction, and raises a Refusal to decline."""
