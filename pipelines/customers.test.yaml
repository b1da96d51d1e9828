tests:
  - name: a late row does not bring a deleted customer back
    given:
      - {id: 3, name: Station Kiosk, updated_at: 2025-03-01T10:00:00Z}
    batches:
      - rows: [{id: 3, deleted: true, updated_at: 2025-03-02T11:00:00Z}]
      - rows: [{id: 3, name: Station Kiosk, updated_at: 2025-03-01T18:00:00Z}]
        expect: []
      - rows: [{id: 3, name: New Kiosk, updated_at: 2025-03-04T08:00:00Z}]
    expect:
      - {id: 3, name: New Kiosk}
