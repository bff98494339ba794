/* The table and views of audit.db. docs/audit.md describes them. */
#ifndef AUDIT_SCHEMA_H
#define AUDIT_SCHEMA_H

#include "base/database.h"

#define AUDIT_DATABASE "audit.db"

extern const struct schema audit_schema;

#endif
