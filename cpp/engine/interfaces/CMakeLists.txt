target_sources(LatheEngine PRIVATE
  Attachments.cpp
  TensorInterfaces.cpp
  Transforms.cpp
)
