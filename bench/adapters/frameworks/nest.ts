import 'reflect-metadata'
import type { Server } from 'node:http'
import { ThrottlerStorageRedisService } from '@nest-lab/throttler-storage-redis'
import {
  type CanActivate,
  Controller,
  type ExecutionContext,
  Get,
  Module,
  type ModuleMetadata,
} from '@nestjs/common'
import { APP_GUARD, NestFactory } from '@nestjs/core'
import { ThrottlerGuard, ThrottlerModule } from '@nestjs/throttler'
import { protect } from 'headgate/nest'
import { BARE, type Contenders, ourPolicy, peerRedis, WINDOW_MS } from '../contender.js'

// Decorators are called as functions, so that this file needs no compiler setting.
class Items {
  list(): string {
    return 'ok'
  }
}
Get('items')(Items.prototype, 'list', { value: Items.prototype.list })
Controller()(Items)

async function serve(guards: CanActivate[], metadata: ModuleMetadata = {}): Promise<Server> {
  class Application {}
  Module({ controllers: [Items], ...metadata })(Application)
  const app = await NestFactory.create(Application, { logger: false })
  await app.useGlobalGuards(...guards).init()
  return app.getHttpServer()
}

const refuse: CanActivate = {
  canActivate(context: ExecutionContext): Promise<boolean> {
    context.switchToHttp().getResponse().status(429).end()
    return new Promise(() => {})
  },
}

export const contenders: Contenders = async (scenario) => {
  const redis = peerRedis(scenario)
  const throttler = ThrottlerModule.forRoot({
    throttlers: [{ limit: scenario.limit, ttl: WINDOW_MS }],
    storage: redis && new ThrottlerStorageRedisService(redis),
  })
  const providers = [{ provide: APP_GUARD, useClass: ThrottlerGuard }]
  return {
    [BARE]: await serve(scenario.isRefusing ? [refuse] : []),
    headgate: await serve([protect(ourPolicy(scenario))]),
    '@nestjs/throttler': await serve([], { imports: [throttler], providers }),
  }
}
