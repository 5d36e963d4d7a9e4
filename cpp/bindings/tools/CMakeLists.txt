target_sources(_lathe PRIVATE)
