"""Every limit on what is read, in one place."""

MIB = 1024 * 1024

MAX_DESCRIPTOR_BYTES = 8 * MIB
MAX_ITEMS = 5_000
MAX_DEPTH = 64
MAX_PAGES = 200
MAX_UPLOAD_BYTES = 16 * MIB
MAX_FILE_BYTES = 8 * MAX_UPLOAD_BYTES  # room for indentation, UTF-16 and many descriptors
CHECK_TIMEOUT_SECONDS = 30.0
