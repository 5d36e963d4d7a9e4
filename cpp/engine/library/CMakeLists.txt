target_sources(LatheEngine PRIVATE
)
