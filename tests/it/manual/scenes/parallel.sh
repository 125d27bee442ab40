#: git speckit graph
cat >specs/001-notes/tasks.md <<'END'
## Phase 1: Setup

- [ ] T001 Add the store

## Phase 2: User Story 1

- [ ] T002 [P] [US1] Save a note
- [ ] T003 [P] [US1] Read a note
- [ ] T004 [US1] List the notes

## Phase 3: User Story 2

- [ ] T005 [US2] Index the notes
- [ ] T006 [US2] Search them

## Dependencies

- User stories can proceed in parallel
END
