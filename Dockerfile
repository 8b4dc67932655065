# The example shop. Its arguments name the services to run; with none it runs them all.
FROM node:26-slim
WORKDIR /app
COPY . .
RUN npm ci && npm cache clean --force
USER node
ENV SHOP_HOST=0.0.0.0
EXPOSE 3000
ENTRYPOINT ["node", "--conditions=sagabox-source", "examples/shop/main.ts"]
