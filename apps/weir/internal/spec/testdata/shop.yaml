parent: customers
to: customers-full
app_id: shop
fields: [id, name]
where: active == true
lookups: {topic: regions, on: [country, $key.zone], as: region}
children:
  - topic: orders
    on: customer.id
    as: orders
    order_by: [-placed_at, id]
    id: order_id

    children:
      - {topic: order_lines, on: $key, as: lines, lookups: [{topic: products, on: product_id, as: product, fields: [name]}]}
topics:
  orders: {format: avro, key_format: long, debezium: true, placeholder: __unavailable}
