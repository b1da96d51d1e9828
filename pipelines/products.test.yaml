tests:
  - name: a price change keeps the name
    given:
      - {sku: tea, name: Green tea, price: 4.50}
    batches:
      - rows: [{sku: tea, price: 4.75}]
    expect:
      - {sku: tea, name: Green tea, price: 4.75}
