# yaml-language-server: $schema=../.schemas/test.json
tests:
  - name: a late change neither overwrites nor revives
    given:
      - {id: 1, name: Corner Cafe, updated_at: 2025-03-02T00:00:00Z}
      - {id: 2, name: Harbour Books, updated_at: 2025-03-02T00:00:00Z}
    batches:
      - rows:
          - {id: 2, deleted: true, updated_at: 2025-03-03T00:00:00Z}
      - rows:
          - {id: 1, name: Old Name, updated_at: 2025-03-01T00:00:00Z}
          - {id: 2, name: Harbour Books, updated_at: 2025-03-01T00:00:00Z}
    expect:
      - {id: 1, name: Corner Cafe}

  - name: a customer needs a name
    batches:
      - rows:
          - {id: 3, name: null, updated_at: 2025-03-01T00:00:00Z}
    error: not_null
