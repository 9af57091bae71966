# Our tools, and beside them those that the MCP conformance suite calls by name.
version: 1
name: conformance
task: Answer the conformance suite.
intents: { answer: { contains: nothing } }
budget: { calls: 10000 }
tools: "*"
own_tools:
  - name: test_simple_text
    description: Gives text.
    answers: { result: Some text. }
  - name: test_error_handling
    description: Always fails.
    answers: { error: It failed. }
  - name: test_image_content
    description: Gives one grey pixel.
    answers:
      result:
        content:
          - &image
            type: image
            mimeType: image/png
            data: iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==
  - name: test_audio_content
    description: Gives two samples of silence.
    answers:
      result:
        content:
          - { type: audio, mimeType: audio/wav, data: "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQIAAACAgA==" }
  - name: test_embedded_resource
    description: Gives a resource.
    answers:
      result:
        content:
          - &resource { type: resource, resource: { uri: "test://note", mimeType: text/plain, text: A note. } }
  - name: test_multiple_content_types
    description: Gives one of each.
    answers:
      result: { content: [{ type: text, text: Three things. }, *image, *resource] }
  - name: json_schema_2020_12_tool
    description: Has a schema in the 2020-12 dialect.
    schema:
      $schema: https://json-schema.org/draft/2020-12/schema
      type: object
      $defs:
        address:
          $anchor: addressDef
          type: object
          properties: { street: { type: string }, city: { type: string } }
      properties:
        name: { type: string }
        address: { $ref: "#/$defs/address" }
        contactMethod: { type: string, enum: [phone, email] }
        phone: { type: string }
        email: { type: string }
      allOf: [{ anyOf: [{ required: [phone] }, { required: [email] }] }]
      if: { properties: { contactMethod: { const: phone } }, required: [contactMethod] }
      then: { required: [phone] }
      else: { required: [email] }
      additionalProperties: false
    answers: { result: {} }
