openapi: 3.1.0
info:
  title: Pinledger's MCP Registry API
  # ToolHive's registry server accepts an upstream only with this version, and that address in the description.
  version: 1.0.0
  description: >-
    The approved servers, through the API of https://github.com/modelcontextprotocol/registry.
    Each path also answers under /v0, and each read under /link/TOKEN without a header.
security:
  - bearer: []
paths:
  /v0.1/servers:
    get:
      operationId: listServers
      summary: Approved versions, by name and then by version
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 30}}
        - {name: cursor, in: query, description: The last page's nextCursor, schema: {type: string}}
        - {name: search, in: query, description: Part of a name in any case, schema: {type: string}}
        - {name: version, in: query, description: An exact version or "latest", schema: {type: string}}
        - name: updated_since
          in: query
          description: Only what changed later, deletions included
          schema: {type: string, format: date-time}
        - $ref: "#/components/parameters/includeDeleted"
      responses:
        "200": {$ref: "#/components/responses/List"}
        4XX: {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error"}
  /v0.1/servers/{name}/versions:
    get:
      operationId: listVersions
      summary: One server's versions, the most recently approved first
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/includeDeleted"
      responses:
        "200": {$ref: "#/components/responses/List"}
        4XX: {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error"}
  /v0.1/servers/{name}/versions/{version}:
    get:
      operationId: getVersion
      summary: One version, or 404 unless it is approved now
      parameters:
        - $ref: "#/components/parameters/name"
        - {name: version, in: path, required: true, description: A label or "latest", schema: {type: string}}
        - $ref: "#/components/parameters/includeDeleted"
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        4XX: {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error"}
  /v0.1/publish:
    post:
      operationId: publish
      summary: Submits a version for review with a person's token, and approves nothing
      parameters:
        - {name: team, in: query, description: The owner of a new name, schema: {type: string}}
      requestBody: {$ref: "#/components/requestBodies/ServerJson"}
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        4XX: {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error"}
  /v0.1/validate:
    post:
      operationId: validate
      summary: Reads a server.json, and stores nothing
      security: []
      requestBody: {$ref: "#/components/requestBodies/ServerJson"}
      responses:
        "200":
          description: The verdict
          content:
            application/json:
              schema:
                type: object
                required: [valid, issues]
                properties: {valid: {type: boolean}, issues: {type: array, items: {type: object}}}
        4XX: {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  parameters:
    name: {name: name, in: path, required: true, description: Its slash may be escaped, schema: {type: string}}
    includeDeleted: {name: include_deleted, in: query, schema: {type: boolean, default: false}}
  requestBodies:
    ServerJson:
      required: true
      content: {application/json: {schema: {$ref: "#/components/schemas/ServerJson"}}}
  responses:
    Entry:
      description: One version
      content: {application/json: {schema: {$ref: "#/components/schemas/Entry"}}}
    List:
      description: A page of versions
      content:
        application/json:
          schema:
            type: object
            required: [servers, metadata]
            properties:
              servers: {type: array, items: {$ref: "#/components/schemas/Entry"}}
              metadata:
                type: object
                required: [count]
                properties: {count: {type: integer}, nextCursor: {type: string}}
    Error:
      description: Why the request was refused
      content:
        application/json:
          schema:
            type: object
            required: [error, title, status, detail]
            properties: {error: {type: string}, title: {type: string}, status: {type: integer}, detail: {type: string}}
  schemas:
    ServerJson:
      type: object
      required: [name, version]
      externalDocs: {url: "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"}
    Entry:
      type: object
      required: [server, _meta]
      properties:
        server: {$ref: "#/components/schemas/ServerJson"}
        _meta: {type: object}
