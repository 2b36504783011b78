"""Pure steps from what the files hold to a `Build`: programs, their images, and the names looked up in each."""
