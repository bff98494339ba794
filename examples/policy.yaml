# The policy that scripts/quickstart serves. Whatever it does not allow is refused.
# Relative paths start at this file's folder.
listen: 127.0.0.1:8640

servers:
  files:
    command: ../build/examples/file-server
    read: [notes]              # all that the server sees of your files
    hide: [notes/private.txt]  # except for this

scopes:
  files:read:
    - {server: files, tools: [read_file, list_folder]}
  files:write:
    - server: files
      tools: [write_file]
      where: {path: {under: notes}}
      write: [notes]           # writable only in the sandboxes of those who hold this scope

clients:
  agent:
    scopes: [files:read]       # add files:write to let it write
    consent: granted           # without this, its first call waits for a person
