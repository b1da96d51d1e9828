tests:
  - name: a deleted row keeps its last values, and may return
    batches:
      - rows: members.csv
        expect: |
          id,plan,is_deleted
          1,basic,false
          2,gold,true
      - rows: [{op: D, id: 1}, {op: I, id: 2, plan: trial}, {op: D, id: 3}]
    expect: |
      id,plan,is_deleted
      1,basic,true
      2,trial,false
